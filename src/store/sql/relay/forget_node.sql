SELECT @schema@.forget_node($1)
