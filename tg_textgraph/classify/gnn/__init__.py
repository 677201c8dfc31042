"""Graph neural networks behind the estimator, and the loop that trains any module."""
