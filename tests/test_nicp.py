import numpy as np
import pytest
from helpers import (
    bone,
    distances,
    gaps,
    joined,
    keep_vertices,
    moved,
    random_pose,
    sphere,
    true_places,
)

import lsfm
from lsfm import scheme
from lsfm.geometry.measure import vertex_normals
from lsfm.geometry.procrustes import procrustes
from lsfm.geometry.surface import Surface
from lsfm.simulate.cohort import simulate_scan
from lsfm.simulate.head import PARTS, Person, load_head
from lsfm.simulate.scanner import EAR_TO_EAR, grid_mesh, head_centre, sweep

TEMPLATE = lsfm.face_template("medium")
register = lsfm.NICP("medium")


@pytest.fixture(scope="module")
def result(scan):
    return register(scan)


def scan_of(person, n_vertices=40_000):
    head = load_head()
    truth = head.surface(head.control_points(person))
    landmarks = truth.at(head.landmarks)
    return grid_mesh(
        truth.at(sweep(truth, head_centre(landmarks), n_vertices, EAR_TO_EAR))
    ).replace(landmarks=landmarks), truth


def lip_gap(mesh):
    return mesh.landmarks[62, 1] - mesh.landmarks[66, 1]


def test_vertices_reach_their_true_places_in_the_scans_colour(person, result):
    scan, truth = person
    assert distances(result.vertices, truth.at(true_places(TEMPLATE))).mean() < 1.5
    assert gaps(result.vertices[result.observed], scan).mean() < 0.1
    surface = Surface(scan.vertices, scan.triangles)
    assert (
        np.abs(result.colours - surface.at(surface.nearest(result.vertices), scan.colours)).mean()
        < 0.005
    )
    assert result.unit == "mm" and result.measures["coverage"] > 0.95


def test_the_result_is_in_the_scans_own_frame_and_unit(scan, result, rng):
    move = random_pose(rng, 1e-3)
    in_metres = register(moved(scan, move))
    assert distances(in_metres.vertices, move(result.vertices)).mean() < 0.02e-3
    assert in_metres.unit == "m"
    assert in_metres.measures["size_mm"] == pytest.approx(result.measures["size_mm"], rel=1e-3)


def spiked(scan, rng):
    vertices = scan.vertices.copy()
    vertices[::700] += 9 * vertex_normals(scan.vertices, scan.triangles)[::700]
    return scan.replace(vertices=vertices)


FAULTS = {
    "reversed": lambda s, rng: s.replace(triangles=s.triangles[:, ::-1]),
    "mixed winding": lambda s, rng: s.replace(
        triangles=np.where(
            rng.random((len(s.triangles), 1)) < 0.5, s.triangles, s.triangles[:, ::-1]
        )
    ),
    "degenerate": lambda s, rng: s.replace(
        triangles=np.vstack([s.triangles, s.triangles[::9, [0, 0, 1]], s.triangles[::7]])
    ),
    "fragment": lambda s, rng: joined(
        s, moved(sphere(4), lambda p: p + s.landmarks[28] + [14, 0, 3])
    ),
    "inner shell": lambda s, rng: joined(
        s, moved(s, lambda p: 0.96 * p + 0.04 * s.vertices.mean(axis=0))
    ),
    "point cloud": lambda s, rng: s.replace(triangles=None),
    "spikes": spiked,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_of_the_mesh_leave_the_result_alone(scan, result, fault, rng):
    assert distances(register(FAULTS[fault](scan, rng)).vertices, result.vertices).mean() < 0.15


def test_a_whole_bust_gives_the_result_of_its_face(person, result):
    scan, truth = person
    bust = register(lsfm.Mesh(truth.vertices, truth.triangles, landmarks=scan.landmarks))
    assert distances(bust.vertices, result.vertices).mean() < 0.3


@pytest.mark.parametrize("landmark", [8, 3])
def test_a_missing_chin_or_cheek_is_filled_and_marked(scan, result, landmark):
    filled = register(keep_vertices(scan, distances(scan.vertices, scan.landmarks[landmark]) > 22))
    from_hole = distances(filled.vertices, scan.landmarks[landmark])
    assert (
        not filled.observed[from_hole < 19].any() and filled.observed[from_hole > 28].mean() > 0.95
    )
    assert distances(filled.vertices, result.vertices)[from_hole < 22].mean() < 1.5


@pytest.mark.parametrize(
    ("place", "reach", "push"),
    [
        ((42, -45, 8), (18, 18, 18), (9, 0, 12)),
        ((7, -56, 30), (3, 8, 12), (0, 0, -6)),
        ((0, -35, 40), (25, 25, 25), (9, 0, 0)),
    ],
    ids=["swelling", "cleft", "deviated nose"],
)
def test_anomalies_are_followed(place, reach, push):
    def weight(points):
        return np.exp(-(((points - place) / reach) ** 2).sum(axis=1))

    plain, _ = scan_of(Person())
    odd = moved(plain, lambda points: points + np.outer(weight(points), push))
    misses = gaps(odd.vertices[weight(plain.vertices) > 0.5], lsfm.NICP()(odd))
    assert np.median(misses) < 0.2 and np.percentile(misses, 90) < 1


def test_hair_is_not_followed(rng):
    bald, truth = scan_of(Person())
    lift = np.clip((bald.vertices[:, 1] - 48) / 4, 0, 1) * rng.normal(8, 0.7, len(bald.vertices))
    result = register(
        bald.replace(
            vertices=bald.vertices + lift[:, None] * vertex_normals(bald.vertices, bald.triangles)
        )
    )
    under_hair = TEMPLATE.vertices[:, 1] > 53
    assert (
        gaps(result.vertices[under_hair], truth).mean() < 1.5
        and result.observed[under_hair].mean() < 0.1
    )


def test_an_open_mouth_stays_open_and_off_the_teeth():
    scan, truth = scan_of(Person(expression={"jawOpen": 0.5, "mouthUpperUp": 0.5}))
    result = register(scan)
    assert lip_gap(result) == pytest.approx(lip_gap(scan), abs=2)
    touched = load_head().part[truth.nearest(result.vertices).triangle]
    assert np.isin(touched, [PARTS.index("teeth"), PARTS.index("tongue")]).sum() <= 3


def test_closed_lids_and_pressed_lips_stay_closed_without_crossing():
    scan, truth = scan_of(Person(expression={"eyeBlink": 1, "mouthPress": 0.8}))
    result = register(scan)
    assert -0.2 < lip_gap(result) < 2.5
    at_eye = distances(TEMPLATE.vertices, TEMPLATE.landmarks[scheme.LEFT_EYE].mean(axis=0)) < 12
    assert np.percentile(gaps(result.vertices[at_eye], truth), 95) < 0.5


@pytest.mark.parametrize("n_vertices", [2000, 6000])
def test_a_coarse_scan_gives_smooth_skin(n_vertices):
    scan, truth = scan_of(Person(), n_vertices)
    result = lsfm.NICP()(scan)
    cheek = distances(lsfm.face_template().vertices, [45, -45, 5]) < 20
    true_normals = truth.at(truth.nearest(result.vertices[cheek]), truth.normals)
    tilt = distances(vertex_normals(result.vertices, result.triangles)[cheek], true_normals)
    assert np.degrees(tilt.mean()) < 1.0


def test_a_slid_registration_fails_and_a_poor_one_ranks_low(scan, result):
    def slid(mm):
        surface = Surface(scan.vertices, scan.triangles)
        across = (scan.landmarks[45] - scan.landmarks[36]) / distances(
            scan.landmarks[45], scan.landmarks[36]
        )
        return scan.replace(landmarks=surface.at(surface.nearest(scan.landmarks + mm * across)))

    assert register(slid(5)).measures["quality"] < result.measures["quality"] - 0.05
    with pytest.raises(lsfm.RegistrationError, match="slid"):
        register(slid(18))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p[:7], "7 landmarks.*68"),
        (lambda p: p[np.r_[0:17, 36:48, 17:22, 27:36, 22:27, 48:68]], "another order"),
        (lambda p: p + 15, "off the surface"),
        (lambda p: p * np.nan, "0 landmarks"),
    ],
)
def test_unsuitable_landmarks_are_never_used(scan, change, cause):
    with pytest.raises(lsfm.RegistrationError, match=cause):
        register(scan.replace(landmarks=change(scan.landmarks)))


@pytest.mark.parametrize("marks", [None, [36, 45, 30, 48, 54]])
def test_a_whole_head_with_eyeballs_is_a_template_in_any_unit(marks, rng):
    head = load_head(1)
    whole = lsfm.Mesh(
        head.mean.vertices,
        head.triangles,
        landmarks=None if marks is None else head.mean.at(head.landmarks)[marks],
    )
    truth = head.surface(head.control_points(Person(60, 1.0), rng))
    scan = lsfm.Mesh(
        truth.vertices,
        truth.triangles,
        landmarks=None if marks is None else truth.at(head.landmarks)[marks],
    )
    result = lsfm.NICP(moved(whole, random_pose(rng, 0.01)))(scan)
    face = distances(head.mean.vertices, [0, -30, 25]) < 60
    assert distances(result.vertices, truth.vertices)[face].mean() < 2.5 and result.unit == "mm"


@pytest.mark.parametrize("with_landmarks", [True, False])
def test_a_bone_registers_too(with_landmarks, rng):
    template, scan = bone(), bone(stretch=1.1, bend=5)
    if with_landmarks:
        scan = moved(scan, random_pose(rng))
    else:
        template, scan = (
            template.replace(landmarks=None),
            moved(scan, lambda p: p + 4).replace(landmarks=None),
        )
    result = lsfm.NICP(template)(scan)
    rigid = distances(
        procrustes(template.vertices, scan.vertices)(template.vertices), scan.vertices
    ).mean()
    assert gaps(result.vertices, scan).mean() < 0.1 and result.unit == "unknown"
    assert distances(result.vertices, scan.vertices).mean() < 0.6 * rigid


def test_symmetry_is_assumed_only_where_the_template_has_it():
    from lsfm.deform.prior import find_mirror

    def mirror_of(mesh):
        return find_mirror(Surface(mesh.vertices, mesh.triangles), mesh.vertices[::17])

    assert abs(mirror_of(TEMPLATE).normal[0]) > 0.9999 and mirror_of(bone()) is None


def test_children_and_expressions_register_without_landmarks():
    for index, expression in enumerate(["happy", "surprised", "sad", "disgusted"]):
        scan, truth = simulate_scan((11, index), expression=expression)
        result = register(scan.replace(landmarks=None))
        errors = distances(result.vertices, truth.at(true_places(TEMPLATE)))
        # The simulator slides the forehead about at will, with nothing to show for it.
        assert errors[TEMPLATE.vertices[:, 1] < 25].mean() < 2.5


@pytest.mark.parametrize(
    ("kind", "correspondence", "surface"),
    [("clean", 1.6, 0.07), ("rough", 1.7, 0.13), ("expressive", 2.2, 0.08)],
)
def test_the_benchmark_cohort(cohort_tool, tmp_path, kind, correspondence, surface):
    cohort_tool.make(tmp_path, n=3, seed=42, kind=kind)
    template = lsfm.read_mesh(tmp_path / "template.ply").replace(
        landmarks=np.loadtxt(tmp_path / "template.txt")[scheme.INNER]
    )
    results = {
        scan.id: lsfm.NICP(template)(
            scan.replace(landmarks=np.loadtxt(tmp_path / f"placed/{scan.id}.txt")[scheme.INNER])
        ).vertices
        for scan in lsfm.read_meshes(tmp_path / "scans")
    }
    score = cohort_tool.score(tmp_path, results, template.triangles.astype(int), direct=True)
    assert score["correspondence_mm"] < correspondence and score["surface_mm"] <= surface
