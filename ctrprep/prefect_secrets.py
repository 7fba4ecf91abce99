"""Credentials that a Prefect `Secret` block holds."""

from ctrprep import prefect_settings
from ctrprep.errors import ConfigError, StorageError


def load_secret(name: str) -> dict[str, str]:
    """The block's keys and values. A lone text is a password."""
    prefect_settings.apply()
    from prefect.blocks.system import Secret

    try:
        value = Secret.load(name, _sync=True).get()  # type: ignore[call-arg, union-attr]
    except ValueError:
        hint = "Create it under Blocks in Prefect's UI, or correct `credentials`."
        raise ConfigError(f"Prefect has no Secret block named {name!r}.", hint=hint) from None
    except Exception as error:
        raise StorageError(f"Prefect did not give the block {name!r} ({type(error).__name__}).") from None
    if isinstance(value, dict):
        return {str(key): str(each) for key, each in value.items()}
    return {"password": str(value)}
