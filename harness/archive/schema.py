"""The JSON Schema of results.json. `python -m harness.archive.schema` prints it."""

import json
from functools import cache

from harness.results.run import Results

SCHEMA_FILE = "results.schema.json"
SCHEMA_VERSION: int = Results.model_fields["schema_version"].default


@cache
def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(schema | Results.model_json_schema(by_alias=True), indent=1) + "\n"


if __name__ == "__main__":
    print(json_schema(), end="")
