"""Images built from the family's lock, and run through the Docker SDK."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import docker

from harness.basics.hashing import value_digest
from harness.environments.families import Family
from harness.environments.variants import Variant, variant_of
from harness.results.run import Build
from harness.runtimes.base import Launch, Process
from harness.runtimes.docker.container import start_container
from harness.runtimes.docker.engine import connect, engine_problem
from harness.runtimes.docker.image import (
    DOCKERFILE,
    Image,
    build_layer,
    find_layer,
    get_base,
    tag_of,
    trial_image,
)
from harness.runtimes.layers import BASE_PYTHON, DEFAULT_BASE_IMAGE, PYTHON, BuildFile, Layer
from harness.store.entries import Store

# The engine keeps the images; the store holds only the locks that builds take.
KIND = "docker"


class DockerRuntime:
    name = "docker"
    variant: Variant = "cuda"

    def __init__(self, store: Store, base_image: str | None = None) -> None:
        self._store = store
        base = (base_image or DEFAULT_BASE_IMAGE).removeprefix("docker://")
        self._recipe = BuildFile(DOCKERFILE, base)

    def problem(self) -> str | None:
        return engine_problem()

    def environment_id(self, family: Family) -> str:
        return self._recipe.key(family, variant_of(family, self.variant))

    def tag(self, family: Family) -> str:
        return tag_of(self._recipe.layers(family, self.variant)[-1])

    def is_built(self, family: Family) -> bool:
        with connect() as api:
            return find_layer(api, self._recipe.layers(family, self.variant)[-1]) is not None

    def build(self, family: Family) -> Build:
        with connect() as api:
            image = self._image(api, self._recipe.layers(family, self.variant))
        return Build(
            runtime=self.name,
            family=family.name,
            environment_id=self.environment_id(family),
            lock_sha256=family.lock_sha256,
            variant=variant_of(family, self.variant),
            image_id=image.id,
            base_image=self._recipe.base,
            base_digest=image.base_digest,
        )

    @contextmanager
    def start(self, family: Family, launch: Launch) -> Iterator[Process]:
        with connect() as api, start_container(api, self.tag(family), PYTHON, launch) as process:
            yield process

    @contextmanager
    def start_bare(self, launch: Launch) -> Iterator[Process]:
        with connect() as api:
            image = trial_image(api, self._recipe.base)
            with start_container(api, image, BASE_PYTHON, launch) as process:
                yield process

    def save_image(self, family: Family, path: Path) -> None:
        """Write the family's image as `docker save` does."""
        self.build(family)
        with connect() as api, path.open("wb") as file:
            file.writelines(api.get_image(self.tag(family)))

    def _image(self, api: docker.APIClient, layers: list[Layer]) -> Image:
        """The image with these layers, building those that are missing."""
        if not layers:
            return get_base(api, self._recipe.base)
        *below, top = layers
        with self._store.hold(KIND, top.key):
            # Another store may be building the same layer on this engine.
            build_id = value_digest([top.key, str(self._store.root)])
            return find_layer(api, top) or build_layer(api, top, self._image(api, below), build_id)
