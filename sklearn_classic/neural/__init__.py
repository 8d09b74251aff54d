"""Networks trained by minibatch backpropagation."""
