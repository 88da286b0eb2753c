/* Numbers resources and labels as they are first met, and gives the words back for explanations. */

#include "plugin.h"

typedef struct {
    char **words;
    uint32_t len;
} numbering_t;

static numbering_t resources, labels;

/* Takes over `word`. A new one gets the number that was `len`. */
static uint32_t number_of(numbering_t *numbering, char *word) {
    for (uint32_t number = 0; number < numbering->len; number++) {
        if (!strcmp(numbering->words[number], word)) {
            xfree(word);
            return number;
        }
    }
    APPEND(numbering->words, numbering->len) = word;
    return numbering->len - 1;
}

static void forget(numbering_t *numbering) {
    while (numbering->len) xfree(numbering->words[--numbering->len]);
    xfree(numbering->words);
}

static uint32_t resource_of(char *word, schedlet_resource_kind kind, bool counts_in_shares) {
    uint32_t next = resources.len, resource = number_of(&resources, word);
    const schedlet_resource spec = {.kind = kind, .multiplier = counts_in_shares ? 0 : SCHEDLET_NONE};
    if (resource == next) KERNEL(schedlet_cluster_set_resource, resource, &spec);
    return resource;
}

void names_open(void) {
    resource_of(xstrdup("cpu"), SCHEDLET_RESOURCE_KIND_AMOUNT, true);
    resource_of(xstrdup("mem"), SCHEDLET_RESOURCE_KIND_AMOUNT, settings.counts_memory);
    number_of(&labels, xstrdup("name"));
}

void names_close(void) {
    forget(&resources);
    forget(&labels);
}

uint32_t gres_resource(const char *name, const char *type) {
    char *word = type ? xstrdup_printf("gres/%s:%s", name, type) : xstrdup_printf("gres/%s", name);
    return resource_of(word, SCHEDLET_RESOURCE_KIND_AMOUNT, !type && !strcmp(name, "gpu"));
}

uint32_t licence_resource(const char *name) {
    return resource_of(xstrdup_printf("license/%s", name), SCHEDLET_RESOURCE_KIND_POOL, false);
}

bool find_resource(const char *tres, uint32_t *resource) {
    for (*resource = 0; *resource < resources.len; ++*resource)
        if (!xstrcasecmp(resources.words[*resource], tres)) return true;
    return false;
}

uint32_t label_of(const char *kind, const char *name) {
    return number_of(&labels, xstrdup_printf("%s/%s", kind, name));
}

static const char *node_word(void *user, uint64_t key) {
    return node_name(node_index(key));
}

static const char *job_word(void *user, uint64_t key) {
    static char text[16];
    const ticket_t *ticket = ticket_find(key);
    snprintf(text, sizeof text, "%u", ticket ? ticket->entry->job_id : 0);
    return text;
}

/* The key of a limit or a window is the address of its name. */
static const char *own_word(void *user, uint64_t key) {
    return (const char *)(uintptr_t)key;
}

static const char *ticks_word(void *user) {
    return "seconds";
}

static const char *resource_word(void *user, uint32_t resource) {
    return resource == RESOURCE_MEMORY ? "memory" : resources.words[resource];
}

static const char *amount_word(void *user, uint32_t resource, uint64_t amount) {
    static char text[32];
    snprintf(text, sizeof text, "%" PRIu64 "%s", amount, resource == RESOURCE_MEMORY ? "M" : "");
    return text;
}

static const char *label_word(void *user, uint32_t label) {
    return labels.words[label];
}

static const char *label_value_word(void *user, uint32_t label, uint32_t value) {
    return label == LABEL_NODE ? node_name(value - 1) : NULL;
}

const schedlet_names kernel_names = {.size = sizeof kernel_names, .node = node_word,
                                     .resource = resource_word, .amount = amount_word,
                                     .label = label_word, .label_value = label_value_word,
                                     .job = job_word, .window = own_word, .limit = own_word,
                                     .ticks = ticks_word};
