-- The payload that every contender carries: an order of exactly 500 bytes, different for each
-- serial number. The receiver finds the number after "#ord-".
CREATE FUNCTION sample_payload(serial bigint) RETURNS json LANGUAGE sql STABLE
RETURN format(
    '{"order":"#ord-%1$s","status":"paid","currency":"EUR","total":%2$s.90,'
    '"customer":{"id":%3$s,"name":"Zoey Lindqvist","email":"zoe.%3$s@example.com"},'
    '"card":{"brand":"visa","number":"4111111111%3$s","expires":"09/29"},'
    '"items":[{"sku":"KB-%2$s","title":"27\" monitor","quantity":1,"price":%2$s.00},'
    '{"sku":"CB-204","title":"USB-C cable 2m","quantity":2,"price":0.45}],'
    '"shipping":{"street":"Kungsgatan %2$s","city":"Uppsala","express":false},'
    '"session":{"token":"%4$s"}}',
    lpad(serial::text, 10, '0'),
    100 + serial * 31 % 900,
    100000 + serial * 7919 % 900000,
    md5(serial::text)
)::json;
