/* Appends binary data to a buffer as text. */
#pragma once

#include <openssl/evp.h>

#include "base/buf.h"

/* Two digits a byte, in lower case. */
static inline void encoding_add_hex(struct buf *out, const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++) {
        buf_add_char(out, digits[bytes[i] >> 4]);
        buf_add_char(out, digits[bytes[i] & 0xf]);
    }
}

/* In the standard alphabet, with padding and without line breaks. The result must fit an int. */
static inline void encoding_add_base64(struct buf *out, const void *data, size_t size)
{
    unsigned char *text = (unsigned char *)buf_room(out, (size + 2) / 3 * 4);
    out->size += (size_t)EVP_EncodeBlock(text, data, (int)size);
}
