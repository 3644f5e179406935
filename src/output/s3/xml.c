#include "output/s3/xml.h"

#include <expat.h>
#include <limits.h>
#include <stdlib.h>

#include "base/mem.h"
#include "config/file.h"

struct xml_reader {
    XML_Parser parser;
    struct buf path, text;
    xml_element_fn *on_element;
    void *context;
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml_reader *reader = context;
    buf_printf(&reader->path, "/%s", name);
    reader->text.size = 0;
    if (reader->path.size > XML_MAX_PATH_BYTES)
        XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int size)
{
    struct xml_reader *reader = context;
    buf_add(&reader->text, (struct bytes){text, (size_t)size});
}

static void on_end(void *context, const char *name)
{
    struct xml_reader *reader = context;
    reader->on_element(reader->context, buf_text(&reader->path) + 1, buf_text(&reader->text));
    reader->path.size -= strlen(name) + 1;
    reader->text.size = 0;
}

/* Only a DOCTYPE can define entities, with which a small document grows large. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    struct xml_reader *reader = context;
    XML_StopParser(reader->parser, XML_FALSE);
}

bool xml_read(struct bytes document, xml_element_fn *on_element, void *context)
{
    struct xml_reader reader = {
        .parser = mem_must(XML_ParserCreate(NULL)), .on_element = on_element, .context = context};
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    bool ok =
        document.size > 0 && document.size <= INT_MAX &&
        XML_Parse(reader.parser, document.data, (int)document.size, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(reader.parser);
    file_discard(&reader.text);
    buf_free(&reader.path);
    return ok;
}

struct search {
    const char *path;
    char *found;
};

static void keep_first(void *context, const char *path, const char *text)
{
    struct search *search = context;
    if (!search->found && strcmp(path, search->path) == 0)
        search->found = mem_strdup(text);
}

/* What comes before a fault counts, since only the start of a long error is kept. */
char *xml_find(struct bytes document, const char *path)
{
    struct search search = {.path = path};
    (void)xml_read(document, keep_first, &search);
    return search.found ? search.found : mem_strdup("");
}
