/* Which columns a result of events has. store/event_row.h reads its rows. */
#pragma once

enum event_row_layout {
    EVENT_ROW_FULL,  /* those of the view event_rows */
    EVENT_ROW_PLAIN, /* those of relay/read_plain.sql: no audit fields, `bytes` or `test_for` */
};
