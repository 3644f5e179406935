SELECT @schema@.schema_version()
