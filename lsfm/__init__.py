"""From a folder of raw 3D face scans to a 3D morphable model, with no clicking.

>>> import lsfm
>>> model = lsfm.build("scans", "out")  # doctest: +SKIP
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported on first use, so that ``import lsfm`` and ``lsfm --help`` are instant.
_HOMES = {
    "errors": ("CohortError", "LsfmError", "NoFaceError", "ReadError", "RegistrationError"),
    "mesh": ("Mesh", "Texture"),
    "template": ("face_template",),
    "io.meshes": ("read_mesh", "read_meshes", "write_mesh"),
    "io.landmarks": ("read_landmarks", "read_specimens", "write_landmarks"),
    "io.metadata": ("read_metadata",),
    "simulate.cohort": ("demo_cohort",),
    "landmark.detectors": ("DlibDetector",),
    "landmark.landmarker": ("Landmarker",),
    "landmark.training": ("train_predictor",),
    "landmark.aam": ("train_aam",),
    "register.nicp": ("NICP",),
    "register.amberg": ("AmbergNICP",),
    "register.uv": ("UVOpticalFlow", "UVThinPlateSpline"),
    "register.geodesic": ("GeodesicResampler",),
    "model.morphable": ("MorphableModel",),
    "exchange.models": ("load_model", "write_model"),
    "exchange.menpo": ("from_menpo", "to_menpo"),
    "jobs.exporting": ("export_cohort",),
    "model.pruning": ("ChiSquarePruner",),
    "model.builders": ("ModelBuilder", "PCABuilder"),
    "model.dictionary": ("DictionaryBuilder",),
    "model.bespoke": ("BespokeBuilder",),
    "model.mixture": ("MixtureModel",),
    "model.norm": ("Norm",),
    "model.regression": ("NormBuilder",),
    "model.region": ("RegionBuilder", "face_region"),
    "model.expression": ("ExpressionBuilder",),
    "model.posterior": ("complete", "posterior"),
    "model.reference": ("ReferenceGroup",),
    "fit.scans": ("ScanFitter", "fit_scan"),
    "io.registered": ("read_registered",),
    "analysis.intrinsic": ("compactness", "generalisation"),
    "analysis.specificity": ("specificity",),
    "analysis.fitting": ("cumulative_error", "fitting_errors"),
    "analysis.splits": ("stratified_split",),
    "analysis.demographics": ("classify_age", "embed"),
    "analysis.study": ("evaluate", "training_size_study"),
    "analysis.anthropometry": ("anthropometry",),
    "analysis.measurements": ("measure",),
    "analysis.maps": ("asymmetry", "change"),
    "figures.faces": ("plot_atoms", "plot_map", "plot_meshes", "plot_modes"),
    "figures.curves": ("plot_embedding", "plot_evaluation"),
    "photo.images": ("Photo", "read_photo"),
    "photo.listing": ("read_photos",),
    "photo.fitting": ("PhotoFitter", "fit_photo"),
    "photo.simulated": ("demo_photos", "simulated_model"),
    "photo.descriptors": ("GridLBP", "LandmarkLBP", "VertexLBP"),
    "photo.pairs": ("make_pairs", "read_pairs"),
    "photo.verification": ("FaceVerifier",),
    "photo.recognition": ("ActionUnitDetector", "EmotionRecogniser"),
    "photo.transfer": ("ExpressionTransfer",),
    "report.viewer": ("view",),
    "pipeline.pipeline": ("Pipeline",),
    "jobs.building": ("build",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'lsfm' has no attribute {name!r}")
    return getattr(import_module(f"lsfm.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
