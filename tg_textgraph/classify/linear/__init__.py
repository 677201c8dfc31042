"""The default classifier: a linear model of the NBSVM and SGC family."""
