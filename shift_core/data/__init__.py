"""From files and frames to rows: the schema, domains, groups, labels and encoding."""
