/* The fuzzer's bytes as choices, and what the callers share. */

#include <schedlet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ANY(array) ((array)[below(COUNT(array))])
#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
/* Says whether a call succeeded. It may fail, but never for a fault of the library's own. */
#define TRY(call) succeeded(call, #call)

void broken(const char *what, const char *file, int line);
bool succeeded(schedlet_status status, const char *call);

/* tape.c: once the tape is spent, every choice is 0. */

void load(const uint8_t *tape, size_t len);
bool is_spent(void);
uint32_t below(uint32_t bound);
/* Below `usual` most of the time, and otherwise at or next to some limit. */
uint64_t number(uint32_t usual);
double real(void);
/* NUL-terminated, and valid for the next 63 calls. */
const char *text(void);
void scramble(void *bytes, size_t len);
/* A buffer of the size asked for, at an odd address, until the next `load`. Null if it is large. */
void *lend(size_t bytes);

/* describe.c: each is valid until the next call for its kind. */

schedlet_resource any_resource(void);
schedlet_node any_node(void);
schedlet_request any_request(void);
schedlet_host any_host(void);
const schedlet_application *any_application(void);
const schedlet_planner *any_planner(void);
void use_application(const schedlet_application *application, const schedlet_host *host);

/* alone.c */

void call_resizer(schedlet_resizer *resizer, schedlet_builtin_policy *builtin);
