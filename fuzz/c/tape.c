#include "tape.h"

#include <math.h>

enum { LENT_BYTES_MAX = 1 << 20 };

static const uint8_t *next, *end;
static char *lent[32];
static size_t lent_len;

void broken(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    abort();
}

bool succeeded(schedlet_status status, const char *call) {
    if (status == SCHEDLET_ERROR_INTERNAL || status == SCHEDLET_VERSIONS_ERROR_INTERNAL || status == SCHEDLET_CYCLE_ERROR_INTERNAL)
        broken(call, "internal error", status);
    return status == SCHEDLET_OK;
}

void load(const uint8_t *tape, size_t len) {
    next = tape, end = tape + len;
    while (lent_len) free(lent[--lent_len]);
}

void *lend(size_t bytes) {
    if (bytes > LENT_BYTES_MAX || lent_len == COUNT(lent)) return NULL;
    return (char *)memset(lent[lent_len++] = malloc(bytes + 1), 0xA5, bytes + 1) + 1;
}

bool is_spent(void) { return next == end; }

uint32_t below(uint32_t bound) { return is_spent() ? 0 : *next++ % bound; }

uint64_t number(uint32_t usual) {
    static const int limits[] = {0, 6, 10, 16, 30, 31, 32, 40, 46, 53, 62, 63};
    uint32_t choice = below(256);
    if (choice < 240) return choice % usual;
    if (choice == 240) return UINT64_MAX - below(2);
    uint64_t limit = 1ull << ANY(limits);
    return limit + choice % 3 - 1;
}

double real(void) {
    static const double odd[] = {-1, -0.0, NAN, INFINITY, -INFINITY, 5e-324, 1e-300, 1e-9, 1e9, 1e19, 1e300, 1.7976931348623157e308};
    uint32_t choice = below(256);
    return choice < 256 - COUNT(odd) ? choice % 17 / 4.0 : odd[255 - choice];
}

const char *text(void) {
    static char texts[64][48];
    static size_t turn;
    char *chosen = texts[turn++ % COUNT(texts)];
    for (size_t len = 0; len + 1 < sizeof *texts && (chosen[len] = (char)below(256)); len++) {}
    return chosen;
}

void scramble(void *bytes, size_t len) {
    if (!len) return;
    size_t place = below(256);
    place = (place << 8 | below(256)) % len;
    ((uint8_t *)bytes)[place] = (uint8_t)below(256);
}
