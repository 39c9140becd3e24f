"""Builds one layer's image with the engine's classic builder."""

import io
import tarfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass

import docker
from docker.errors import APIError, NotFound
from rich.text import Text

from harness.basics.bundled import IMAGES
from harness.basics.terminal import progress_bar, say
from harness.runtimes.docker.engine import ENGINE_ERRORS
from harness.runtimes.layers import BaseImageError, Layer, announce_pull

DOCKERFILE = IMAGES / "Dockerfile"

_REPOSITORY = "minisuperb-eval"
_BUILD_LABEL = "minisuperb-eval.build"
_BASE_LABEL = "minisuperb-eval.base-digest"
_CLEAN_UP_SECONDS = 20


@dataclass(frozen=True)
class Image:
    id: str
    # The base that it was built on, wherever that base's tag points today.
    base_digest: str


def tag_of(layer: Layer) -> str:
    return f"{_REPOSITORY}/{layer.name}:{layer.key[:24]}"


def find_layer(api: docker.APIClient, layer: Layer) -> Image | None:
    try:
        found = api.inspect_image(tag_of(layer))
    except NotFound:
        return None
    return Image(found["Id"], found["Config"]["Labels"][_BASE_LABEL])


def get_base(api: docker.APIClient, name: str) -> Image:
    """The base image, pulled only if the engine lacks it."""
    try:
        found = api.inspect_image(name)
    except NotFound:
        _pull(api, name)
        found = api.inspect_image(name)
    # An image that never saw a registry has only its id.
    return Image(found["Id"], min(found["RepoDigests"] or [found["Id"]]))


def trial_image(api: docker.APIClient, base: str) -> str:
    """An engine that has loaded a saved image can run it without the base."""
    try:
        return str(api.inspect_image(base)["Id"])
    except NotFound:
        built: list[str] = api.images(f"{_REPOSITORY}/*", quiet=True)
        return built[0] if built else get_base(api, base).id


def build_layer(api: docker.APIClient, layer: Layer, parent: Image, build_id: str) -> Image:
    say(layer.announcement())
    try:
        with progress_bar(f"Building {layer.name}"):
            _run_builder(api, layer, parent, build_id)
    finally:
        _remove_leftovers(api, build_id)
    return Image(api.inspect_image(tag_of(layer))["Id"], parent.base_digest)


def _pull(api: docker.APIClient, name: str) -> None:
    announce_pull(name)
    with progress_bar(f"Pulling {name}"):
        try:
            errors = [e["error"] for e in api.pull(name, stream=True, decode=True) if "error" in e]
        except APIError as error:
            errors = [error.explanation]
    if errors:
        raise BaseImageError(
            f"The base image {name} could not be pulled: {errors[0]}.",
            "Name one that the engine has with --base-image, or use --runtime venv.",
        )


def _run_builder(api: docker.APIClient, layer: Layer, parent: Image, build_id: str) -> None:
    events = api.build(
        fileobj=_archive({"Dockerfile": DOCKERFILE.read_bytes(), **layer.context()}),
        custom_context=True,
        tag=tag_of(layer),
        buildargs={
            "PARENT": parent.id,
            "BUILD": build_id,
            "PART": layer.part,
            "IMPORTS": layer.imports,
        },
        labels={_BASE_LABEL: parent.base_digest},
        network_mode="host",
        nocache=True,
        rm=True,
        forcerm=True,
        decode=True,
    )
    output = ""
    with closing(events):
        for event in events:
            output += event.get("stream", "")
            if "error" in event:
                raise layer.failure(Text.from_ansi(output + event["error"]).plain)


def _archive(files: dict[str, bytes]) -> io.BytesIO:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    buffer.seek(0)
    return buffer


def _remove_leftovers(api: docker.APIClient, build_id: str) -> None:
    """The installer stage is as large as the layer, and holds the caller's network settings."""
    filters = {"dangling": True, "label": f"{_BUILD_LABEL}={build_id}"}
    deadline = time.monotonic() + _CLEAN_UP_SECONDS
    with suppress(*ENGINE_ERRORS):
        while (images := api.images(quiet=True, filters=filters)) and time.monotonic() < deadline:
            try:
                api.remove_image(images[0])
            except APIError:  # After Ctrl-C, the builder takes a moment to let go of it.
                time.sleep(0.5)
