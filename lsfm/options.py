"""Names that both the command and Python offer. Importing this costs nothing."""

METHODS = {
    "nicp": "NICP",
    "amberg": "AmbergNICP",
    "uv-tps": "UVThinPlateSpline",
    "uv-flow": "UVOpticalFlow",
    "geodesic": "GeodesicResampler",
}
BUILDERS = {"pca": "PCABuilder", "dictionary": "DictionaryBuilder"}
DEMO_SCANS = 30
REGIONS = ("nose", "mouth", "eyes", "inner")
