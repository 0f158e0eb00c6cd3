"""The worker side of delayed commands: shards that apply requests and publish messages."""
