/* Every status has a message, even one that does not exist. */
#include <string.h>

#include "check.h"

int main(void) {
    CHECK(strcmp(schedlet_status_message(SCHEDLET_OK), "ok") == 0);
    CHECK(strstr(schedlet_status_message(SCHEDLET_CALL_ERROR_NULL_POINTER), "null"));
    CHECK(strstr(schedlet_status_message(SCHEDLET_ERROR_BUFFER_TOO_SMALL), "too small"));
    CHECK(strcmp(schedlet_status_message(INT32_MAX), "unknown status") == 0);
    return 0;
}
