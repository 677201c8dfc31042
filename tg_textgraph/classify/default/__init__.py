"""The default model behind the estimator. The model itself is in ``tg_textgraph.linear``."""
