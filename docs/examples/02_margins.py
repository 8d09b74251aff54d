"""
See what regularisation does to a margin
========================================

Tell malignant tumours from benign ones by two measurements. A larger ``k`` gives a wider margin, a
smoother boundary and more support vectors.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer

from sklearn_classic import SoftMarginSVM
from sklearn_classic.plotting import MarginDisplay

tumours = load_breast_cancer(as_frame=True)
X = tumours.data[["mean radius", "mean texture"]][::3]
y = tumours.target_names[tumours.target][::3]

_, axes = plt.subplots(2, 1, figsize=(7.5, 8), layout="constrained")
for ax, k in zip(axes, [1e-2, 1e-5], strict=True):
    model = SoftMarginSVM(k, kernel="rbf").fit(X, y)
    MarginDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(f"k = {k:g}: {len(model.support_)} support vectors")
plt.show()
