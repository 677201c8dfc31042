"""The default classifier, which is a linear model of the NBSVM and SGC family.

``matrix``, ``model`` and ``calibration`` are all that prediction needs, and they import neither
torch nor numba. ``training`` fits the model in memory, ``stream`` fits it in mini-batches, and
``export`` turns it into a torch module.
"""
