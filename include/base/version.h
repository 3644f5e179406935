#pragma once

#define OUTBOXD_VERSION "0.1.0"
