description: The support cases, with criteria for a judge.
extends: support
