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
    xrecalloc(numbering->words, numbering->len + 1, sizeof word);
    numbering->words[numbering->len] = word;
    return numbering->len++;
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
    resource_of(xstrdup("memory"), SCHEDLET_RESOURCE_KIND_AMOUNT, true);
    resource_of(xstrdup("node"), SCHEDLET_RESOURCE_KIND_AMOUNT, false);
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

uint32_t partition_label(const part_record_t *partition) {
    return number_of(&labels, xstrdup_printf("partition/%s", partition->name));
}

uint32_t feature_label(const char *name) {
    return number_of(&labels, xstrdup_printf("feature/%s", name));
}

static const char *node_word(void *user, uint64_t index) {
    const node_record_t *node = node_record_table_ptr[index];
    return node ? node->name : NULL;
}

static const char *resource_word(void *user, uint32_t resource) {
    return resources.words[resource];
}

static const char *amount_word(void *user, uint32_t resource, uint64_t amount) {
    static char text[32];
    if (resource == RESOURCE_SHARING) return amount == SHARING_WHOLE ? "a whole" : "a part";
    snprintf(text, sizeof text, "%" PRIu64 "%s", amount, resource == RESOURCE_MEMORY ? "M" : "");
    return text;
}

static const char *label_word(void *user, uint32_t label) {
    return labels.words[label];
}

static const char *label_value_word(void *user, uint32_t label, uint32_t value) {
    return label == LABEL_NODE ? node_word(user, value - 1) : NULL;
}

const schedlet_names kernel_names = {.size = sizeof kernel_names, .node = node_word,
                                     .resource = resource_word, .amount = amount_word,
                                     .label = label_word, .label_value = label_value_word};
