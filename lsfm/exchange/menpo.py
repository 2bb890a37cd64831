"""To and from the objects of menpo."""

from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.exchange.foreign import completed, linear_fields, principal_axes
from lsfm.geometry.topology import split_at_seams
from lsfm.io.meshes import as_mesh
from lsfm.io.objects import is_foreign_mesh, menpo_pixels
from lsfm.mesh import Mesh, Texture
from lsfm.model.morphable import MorphableModel

LANDMARK_GROUP = "landmarks"


def to_menpo(thing: Any) -> Any:
    """Return menpo's form of a mesh, a model, landmarks or an image. Needs the menpo extra.

    Parameters
    ----------
    thing : Mesh, MorphableModel, Texture or array_like
        A mesh becomes a ``TriMesh``, ``ColouredTriMesh``, ``TexturedTriMesh`` or ``PointCloud``,
        with the group ``"landmarks"``. menpo has one image and one UV per vertex, so images are
        put side by side, and vertices on seams get doubles after the last vertex. A model becomes
        the ``PCAModel`` of its shape. Points of shape (k, 3), or (k, 2) as x, y, become a
        ``PointCloud``. A texture, or pixels of shape (height, width, 3), become an ``Image``.
    """
    try:
        from menpo.image import Image
        from menpo.model import PCAModel
        from menpo.shape import PointCloud
    except ImportError as error:
        raise LsfmError(f"this needs menpo; install lsfm with its menpo extra ({error})") from None
    if isinstance(thing, MorphableModel):
        rows, variances = principal_axes(thing)
        mean = _menpo_mesh(Mesh(thing.mean, thing.triangles, landmarks=thing.landmarks))
        return PCAModel.init_from_components(
            rows.astype(float), variances.copy(), mean, thing.n_samples or 0, centred=True
        )
    if isinstance(thing, Texture):
        thing = _one_image(thing)[0]
    if not isinstance(thing, np.ndarray | list | tuple):
        return _menpo_mesh(as_mesh(thing))
    values = np.asarray(thing)
    if values.ndim == 3:
        return Image(np.moveaxis(values, -1, 0) / (255 if values.dtype == np.uint8 else 1))
    if values.ndim != 2 or values.shape[1] not in (2, 3):
        raise LsfmError(f"points have shape (k, 3) or (k, 2), not {values.shape}")
    return PointCloud(_swapped(values.astype(float)))


def from_menpo(thing: Any) -> Any:
    """Return lsfm's form of a menpo object.

    Returns
    -------
    Mesh, MorphableModel or ndarray
        A `Mesh` for a mesh, with its colours, texture and landmarks, and for a point cloud that
        has landmarks of its own. A model for a ``PCAModel`` of 3D shapes, with its active
        components. Points of shape (k, 3), or (k, 2) as x, y, for any other ``PointCloud``. For
        an ``Image``, uint8 of shape (height, width, 3).
    """
    if hasattr(thing, "eigenvalues") and is_foreign_mesh(thing.mean()):
        mean = as_mesh(thing.mean())
        fields = linear_fields(mean.vertices, thing.components, thing.eigenvalues)
        fields["n_samples"] = int(np.asarray(thing.n_samples).item()) or None
        fields["total_variance"] = float(thing.original_variance())
        return completed(fields, mean.triangles, landmarks=mean.landmarks)
    if hasattr(thing, "pixels"):
        return menpo_pixels(thing)
    if not is_foreign_mesh(thing) or not hasattr(thing, "points"):
        raise LsfmError(
            f"give a menpo mesh, point cloud, image or PCAModel, and not a {type(thing).__name__}"
        )
    if thing.n_dims == 3 and (hasattr(thing, "trilist") or thing.has_landmarks):
        return as_mesh(thing)
    return _swapped(np.array(thing.points, float))


def _swapped(points: np.ndarray) -> np.ndarray:
    return points[:, ::-1].copy() if points.shape[1] == 2 else points  # menpo puts y first


def _menpo_mesh(mesh: Mesh) -> Any:
    from menpo import shape

    if not len(mesh.triangles):
        result = shape.PointCloud(mesh.vertices)
    elif mesh.texture is not None:
        image, uv = _one_image(mesh.texture)
        source, triangles, uv = split_at_seams(mesh.triangles, uv, len(mesh.vertices))
        result = shape.TexturedTriMesh(mesh.vertices[source], uv, to_menpo(image), triangles)
    elif mesh.colours is not None:
        result = shape.ColouredTriMesh(mesh.vertices, mesh.triangles, mesh.colours.astype(float))
    else:
        result = shape.TriMesh(mesh.vertices, mesh.triangles)
    if mesh.landmarks is not None:
        result.landmarks[LANDMARK_GROUP] = shape.PointCloud(mesh.landmarks)
    return result


def _one_image(texture: Texture) -> tuple[np.ndarray, np.ndarray]:
    """Return the images side by side, with grey for triangles that have none, and the new UVs."""
    if len(texture.images) == 1 and (texture.image_index == 0).all():
        return texture.images[0], texture.uv
    images = [*texture.images, np.full((1, 1, 3), 128, np.uint8)]
    sizes = np.array([image.shape[1::-1] for image in images])
    height = sizes[:, 1].max() + 1
    # A rim of one pixel keeps each image from blending with its neighbour.
    atlas = np.hstack([np.pad(i, ((height - len(i), 0), (1, 1), (0, 0)), "edge") for i in images])
    corners = np.column_stack([np.cumsum(sizes[:, 0] + 2) - sizes[:, 0] - 1, 0 * sizes[:, 1]])
    uv, index = np.nan_to_num(texture.uv), texture.image_index[:, None]
    uv = np.where((uv < 0) | (uv > 1), uv % 1, uv)
    return atlas, (corners[index] + uv * sizes[index]) / atlas.shape[1::-1]
