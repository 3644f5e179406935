SELECT @schema@.remember_workers()
