/* Assertions for the C tests, which stay on whatever NDEBUG says. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include <schedlet.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))

#define CHECK_STATUS(call, expected) check_status((call), (expected), __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_STATUS(call, SCHEDLET_OK)

static inline void check_status(schedlet_status got, schedlet_status expected, const char *file, int line) {
    if (got == expected) return;
    fprintf(stderr, "%s:%d: got \"%s\", expected \"%s\"\n", file, line, schedlet_status_message(got),
            schedlet_status_message(expected));
    exit(1);
}

#endif
