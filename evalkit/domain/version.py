from importlib import metadata

VERSION = metadata.version("evalkit-py")
