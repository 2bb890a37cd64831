"""A builder of one's own: independent components of face shape.

python examples/ica_builder.py OUT
"""

import sys

from sklearn.decomposition import FastICA

import lsfm


class ICABuilder(lsfm.ModelBuilder):
    def __init__(self, n_components=5):
        self.n_components = n_components

    def learn_basis(self, data):
        return FastICA(self.n_components, max_iter=2000, random_state=0).fit(data).mixing_.T


if __name__ == "__main__":
    steps = [lsfm.Landmarker(), lsfm.NICP(template="low"), ICABuilder()]
    lsfm.Pipeline(steps, workdir=sys.argv[1]).fit(lsfm.demo_cohort(12))
    model = lsfm.load_model(f"{sys.argv[1]}/model.h5")
    print(model, model.project(model.instance([2, -1])).round(2))
