import numpy as np
import pytest
from helpers import distances, moved, registered_faces

import lsfm
from lsfm.geometry.surface import Surface
from lsfm.simulate.faces import expression_offsets


def slid(face, rng):
    surface, angle = Surface(face.vertices, face.triangles), rng.uniform(0, 7)
    return moved(
        face,
        lambda p: surface.at(surface.nearest(p + 8 * np.array([np.cos(angle), np.sin(angle), 0]))),
    )


def collapsed(face, rng):
    centre = face.vertices[rng.integers(len(face.vertices))]
    return moved(face, lambda p: p + 0.9 * (centre - p) * (distances(p, centre) < 25)[:, None])


def mirrored(face, rng):
    return moved(face, lambda p: p * [-1, 1, 1])


def spiked(face, rng):
    return moved(face, lambda p: p + [0, 0, 20] * (rng.random((len(p), 1)) < 0.003))


FAILURES = [slid, collapsed, mirrored, spiked]


@pytest.mark.parametrize(("size", "n_cohorts"), [(40, 10), (400, 1)])
def test_planted_failures_are_found_and_good_scans_kept(size, n_cohorts):
    found = lost = 0
    for seed in range(n_cohorts):
        rng = np.random.default_rng(seed)
        faces, n_bad = registered_faces(size, rng), size // 20
        faces[:n_bad] = [
            FAILURES[(seed + i) % 4](face, rng) for i, face in enumerate(faces[:n_bad])
        ]
        dropped = lsfm.ChiSquarePruner().prune(faces)
        found += sum(face.id in dropped for face in faces[:n_bad])
        lost += sum(face.id in dropped for face in faces[n_bad:])
    assert found >= 0.95 * 20 and lost <= 0.02 * 380


def test_a_few_children_among_adults_are_kept(rng):
    children = registered_faces(3, rng, ages=(2, 6))
    dropped = lsfm.ChiSquarePruner().prune(registered_faces(57, rng) + children)
    assert not {child.id for child in children} & set(dropped)


def test_a_small_cohort_loses_nothing_and_users_have_the_last_word(rng, caplog):
    faces = registered_faces(24, rng)
    faces[0] = mirrored(faces[0], rng)
    assert lsfm.ChiSquarePruner().prune(faces[:10]) == {} and "nothing was pruned" in caplog.text
    dropped = lsfm.ChiSquarePruner(keep=[faces[0].id], drop=[faces[1].id]).prune(faces)
    assert faces[0].id not in dropped and dropped[faces[1].id] == "dropped on request"


def test_infants_in_a_cohort_of_all_ages_are_kept(rng):
    bands = {(1, 2): 3, (4, 12): 12, (18, 80): 35}
    faces = [face for ages, n in bands.items() for face in registered_faces(n, rng, ages)]
    assert not {face.id for face in faces[:3]} & set(lsfm.ChiSquarePruner().prune(faces))


def test_the_only_smile_is_kept_if_it_is_labelled_and_whole(rng):
    faces = registered_faces(40, rng)
    smile = expression_offsets({"mouthSmile": 0.8, "cheekSquint": 0.6}, "low")
    faces[:2] = [face.replace(vertices=face.vertices + smile) for face in faces[:2]]
    faces[1] = spiked(faces[1], rng)
    assert {faces[0].id, faces[1].id} <= set(lsfm.ChiSquarePruner().prune(faces))
    faces[:2] = [face.replace(metadata={"Expression": "happy"}) for face in faces[:2]]
    dropped = lsfm.ChiSquarePruner().prune(faces)
    assert faces[0].id not in dropped and faces[1].id in dropped


def test_names_and_order_change_no_verdict(rng):
    faces = registered_faces(30, rng)
    order, pruner = rng.permutation(30), lsfm.ChiSquarePruner(p=0.3)
    named = {int(id[-3:]): reason for id, reason in pruner.prune(faces).items()}
    unnamed = pruner.prune([faces[index].replace(id=None) for index in order])
    assert named and named == {order[int(id)]: reason for id, reason in unnamed.items()}
