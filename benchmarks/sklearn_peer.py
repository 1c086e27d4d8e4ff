"""The script that a scikit-learn user would write in place of nbspam, as a peer for tables.

python sklearn_peer.py train TABLE MODEL
python sklearn_peer.py classify TABLE MODEL > results.csv
"""

import sys

import joblib
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline


def train(table: pd.DataFrame, model_path: str) -> None:
    model = make_pipeline(CountVectorizer(binary=True), BernoulliNB())
    model.fit(table["text"], table["label"])
    joblib.dump(model, model_path)


def classify(table: pd.DataFrame, model_path: str) -> None:
    model = joblib.load(model_path)
    results = pd.DataFrame(model.predict_proba(table["text"]), columns=model.classes_)
    results["label"] = model.classes_[results.to_numpy().argmax(axis=1)]
    results.to_csv(sys.stdout)


if __name__ == "__main__":
    command, table_path, model_path = sys.argv[1:]
    job = {"train": train, "classify": classify}[command]
    job(pd.read_csv(table_path, keep_default_na=False), model_path)
