# It is skipped with a warning, so the output has that key.
{apiVersion: v1, kind: Namespace, metadata: {name: shops}}
