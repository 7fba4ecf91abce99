"""What to say when a path names a service that EasyRec can read from, and ctrprep cannot."""

from ctrprep.findings import Finding, Severity

_THEN = "Then give those files as the data, with the same config: ctrprep check CONFIG FILES..."

# By URL scheme, which is also how the service's input types begin.
_SERVICES = {
    "odps": (
        "MaxCompute (ODPS)",
        "Export the table, as in: odpscmd -e 'tunnel download TABLE/PARTITION day.csv'.",
    ),
    "kafka": (
        "Kafka",
        "Export the day's messages, one a line, as in: kcat -C -e -b SERVER -t TOPIC > day.csv.",
    ),
    "datahub": ("DataHub", "Export the topic to files, for instance with a DataConnector to OSS."),
}


def service_finding(path: str) -> Finding | None:
    scheme, is_url, _ = path.lower().partition("://")
    if not is_url or scheme not in _SERVICES:
        return None
    name, export = _SERVICES[scheme]
    # The path is left out, since it may hold a password.
    message = f"A {scheme}:// path points at the {name} service, and ctrprep reads only files."
    return Finding("service_input", Severity.ERROR, message, f"{export} {_THEN}")


def export_hint(input_type: str) -> str | None:
    """How to get files for an EasyRec input type, if it is a service's."""
    if input_type.startswith("Hive"):
        return "Check the path. A Hive table is given as hive://HOST:PORT/DATABASE.TABLE/COLUMN=VALUE."
    for scheme, (name, export) in _SERVICES.items():
        if input_type.lower().startswith(scheme):
            return (
                f"{input_type} reads from the {name} service, and ctrprep reads only files. {export} {_THEN}"
            )
    return None
