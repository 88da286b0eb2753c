/* Keeps the cluster in a file, which always holds one whole snapshot. */
#include "batchd.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void *allocate(void *user, size_t bytes) { return (void)user, calloc(1, bytes); }
static void release(void *user, void *block, size_t bytes) { (void)user, (void)bytes, free(block); }

static const schedlet_allocator allocator = {
    .size = sizeof allocator, .gives_zeros = true, .allocate = allocate, .release = release};

schedlet_cluster *state_load(void) {
    schedlet_cluster *cluster;
    int file = open("state", O_RDONLY);
    if (file < 0) {
        require(errno == ENOENT, "state", NULL);
        require_ok(schedlet_cluster_create(&allocator, NULL, &cluster), "state");
        return cluster;
    }
    struct stat about;
    SYSTEM(fstat(file, &about) == 0);
    void *bytes = mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    require(bytes != MAP_FAILED, "state", about.st_size ? NULL : "the file is empty");
    require_ok(schedlet_cluster_create_from_snapshot(&allocator, bytes, about.st_size, &cluster), "state");
    munmap(bytes, about.st_size);
    close(file);
    return cluster;
}

static int write_piece(void *file, const void *bytes, size_t len) {
    require(fwrite(bytes, 1, len, file) == len, "state.new", NULL);
    return 0;
}

void state_save(schedlet_cluster *cluster) {
    FILE *file = fopen("state.new", "wb");
    require(file, "state.new", NULL);
    CLUSTER(save, NULL, 0, write_piece, file);
    SYSTEM(fflush(file) == 0 && fsync(fileno(file)) == 0 && fclose(file) == 0);
    SYSTEM(rename("state.new", "state") == 0);
}
