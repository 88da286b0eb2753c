/* A queue for each account that has jobs. Jobs without an account share the default queue. */

#include "plugin.h"

#include "src/common/xhash.h"

typedef struct {
    schedlet_queue_id id;
    char name[];
} account_t;

static xhash_t *accounts;

static void account_key(void *item, const char **key, uint32_t *len) {
    *key = ((account_t *)item)->name;
    *len = strlen(*key);
}

schedlet_queue_id account_queue(const char *name) {
    if (!name || !*name) return (schedlet_queue_id){0};
    if (!accounts) accounts = xhash_init(account_key, xfree_ptr);
    account_t *account = xhash_get_str(accounts, name);
    if (!account) {
        const schedlet_queue queue = {.key = schedlet_name_key(name), .weight = settings_weight(name)};
        account = xmalloc(sizeof *account + strlen(name) + 1);
        strcpy(account->name, name);
        KERNEL(schedlet_cluster_add_queue, &queue, &account->id);
        xhash_add(accounts, account);
    }
    return account->id;
}

static void remove_if_unused(void *item, void *unused) {
    account_t *account = item;
    if (schedlet_cluster_remove_queue(kernel.cluster, account->id) == SCHEDLET_OK)
        xhash_delete_str(accounts, account->name);
}

void queues_prune(void) {
    xhash_walk(accounts, remove_if_unused, NULL);
}

void queues_close(void) {
    xhash_free(accounts);
}
