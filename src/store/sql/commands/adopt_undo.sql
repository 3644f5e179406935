-- Writes the SQL that ends the adoption whose function is $1. Dropping the trigger by its own name
-- would take the table's owner, which adopting did not.
SELECT format(E'DROP FUNCTION IF EXISTS %s() CASCADE;\n', $1::text) AS undoing
