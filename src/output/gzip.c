#include "output/gzip.h"

#include <libdeflate.h>

#include "base/mem.h"

/* On events, level 6 saves an eighth more bytes and takes twice as long. */
enum {
    LEVEL = 1
};

void gzip_compress(struct buf *body)
{
    struct libdeflate_compressor *compressor = mem_must(libdeflate_alloc_compressor(LEVEL));
    size_t bound = libdeflate_gzip_compress_bound(compressor, body->size);
    struct buf packed = {0};
    char *room = buf_room(&packed, bound);
    packed.size = libdeflate_gzip_compress(compressor, body->data, body->size, room, bound);
    libdeflate_free_compressor(compressor);
    buf_free(body);
    *body = packed;
}
