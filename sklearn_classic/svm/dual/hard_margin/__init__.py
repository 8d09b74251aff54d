"""The hard margin, or the proof that there is none, from soft margins at a large C.

Any feasible β names a point in each class's convex hull: with A = Σα over either class, the
weights are α / A, and the two points lie ‖w‖ / A apart. So each solve bounds the distance between
the hulls from above (`hulls`), and its model, if it separates the classes, bounds it from below
(`separator`). Once no α reaches C the soft margin is the hard one; while one does, the points are
within √(2 / C). So `search` raises C. The dual stays bounded, which the hard margin's own does not.

The widest margin joins the nearest points of the two hulls: K. P. Bennett and E. J. Bredensteiner,
"Duality and Geometry in SVM Classifiers", ICML 2000.
"""
