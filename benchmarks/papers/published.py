"""Accuracies in % to the digits that their papers report, in the order of ``common.DATASETS``."""

#: From Yao, Mao and Luo (2019), unless another paper is named.
ACCURACY = {
    "Text GCN": "86.34 97.07 93.56 68.36 76.74",
    "TF-IDF, logistic regression, untuned": "83.19 93.74 86.95 54.66 74.59",
    "fastText": "79.38 96.13 92.81 57.70 75.14",
    "CNN, pretrained vectors": "82.15 95.71 87.59 58.44 77.75",
    "Bi-LSTM": "73.18 96.31 90.54 49.27 77.68",
    "SGC (Wu et al. 2019)": "88.5 97.2 94.0 68.5 75.9",
    "S2GC (Zhu and Koniusz 2021)": "88.6 97.4 94.5 68.5 76.7",
    "BERT, fine-tuned (Lin et al. 2021)": "85.3 97.8 96.4 70.5 85.7",
    "RoBERTaGCN (Lin et al. 2021)": "89.5 98.2 96.1 72.8 89.7",
}
#: Text GCN with 1%, 5%, 10% and 20% of the labels.
FEW_LABELS = {"20ng": "49.77 70.78 78.47 80.63", "r8": "88.30 94.24 94.34 96.00"}
