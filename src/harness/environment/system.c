#include "harness/environment/system.h"

#include <glob.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "harness/common/text.h"

enum { TEXT_SIZE = 128 };

/* The classes of sysfs that hold fast cards, each with the file of a card's firmware version. */
static const struct {
    const char *name, *firmware;
} fast_classes[] = {{"infiniband", "fw_ver"}, {"cxi", "device/uc/qspi_blob_version"}};

static glob_t find_in_class(const char *class, const char *pattern) {
    const char *sysfs = getenv("SYSFS_PATH"); /* as libibverbs reads it */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/class/%s/%s", sysfs == NULL ? "/sys" : sysfs, class, pattern);
    glob_t found = {0};
    glob(path, 0, NULL, &found);
    return found;
}

/* The rest of the first line that starts so, or nothing. */
static void read_line(const char *folder, const char *name, const char *start,
                      char text[TEXT_SIZE]) {
    char path[PATH_MAX], line[TEXT_SIZE];
    snprintf(path, sizeof path, "%s%s", folder, name);
    text[0] = '\0';
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        return;
    }
    while (text[0] == '\0' && fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, start, strlen(start)) == 0) {
            const char *rest = line + strlen(start);
            rest += strspn(rest, "\"");
            snprintf(text, TEXT_SIZE, "%.*s", (int)strcspn(rest, "\"\n"), rest);
        }
    }
    fclose(file);
}

bool mb_system_has_active_rdma_port(void) {
    glob_t ports = find_in_class("infiniband", "*/ports/*/");
    bool active = false;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        char state[TEXT_SIZE];
        read_line(ports.gl_pathv[i], "state", "", state);
        active |= strstr(state, "ACTIVE") != NULL;
    }
    globfree(&ports);
    return active;
}

/* `card` is its folder in sysfs. An Ethernet card tells its firmware only through this call. */
static void ask_ethtool(const char *card, char firmware[TEXT_SIZE]) {
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (char *)&info};
    const char *name = (const char *)memrchr(card, '/', strlen(card) - 1) + 1;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%.*s", (int)strlen(name) - 1, name);
    int channel = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (channel >= 0) {
        ioctl(channel, SIOCETHTOOL, &request);
        close(channel);
    }
    snprintf(firmware, TEXT_SIZE, "%.*s", (int)sizeof info.fw_version, info.fw_version);
}

/* Without its name, which differs between like hosts. A driver of the kernel has no version. */
static void add_card(const char *card, const char *firmware, json_t *cards) {
    char link[PATH_MAX], driver[PATH_MAX] = "", version[TEXT_SIZE], text[3 * TEXT_SIZE + 16];
    snprintf(link, sizeof link, "%sdevice/driver", card);
    if (readlink(link, driver, sizeof driver - 1) > 0) { /* otherwise it is no hardware */
        read_line(card, "device/driver/module/version", "", version);
        snprintf(text, sizeof text, "%.127s%s%s firmware %s", basename(driver),
                 version[0] == '\0' ? "" : " ", version,
                 firmware[0] == '\0' ? "unknown" : firmware);
        json_array_append_new(cards, mb_json_text(text));
    }
}

/* `firmware_file` is NULL for Ethernet. */
static void add_class(const char *class, const char *firmware_file, json_t *cards) {
    glob_t found = find_in_class(class, "*/");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char firmware[TEXT_SIZE];
        if (firmware_file != NULL) {
            read_line(found.gl_pathv[i], firmware_file, "", firmware);
        } else {
            ask_ethtool(found.gl_pathv[i], firmware);
        }
        add_card(found.gl_pathv[i], firmware, cards);
    }
    globfree(&found);
}

/* Once for each process, because a job that takes turns describes itself for every point. */
static json_t *list_cards(void) {
    static json_t *cards;
    if (cards == NULL) {
        cards = json_array();
        for (size_t i = 0; i < sizeof fast_classes / sizeof *fast_classes; i++) {
            add_class(fast_classes[i].name, fast_classes[i].firmware, cards);
        }
        if (json_array_size(cards) == 0) {
            add_class("net", NULL, cards);
        }
    }
    return cards;
}

void mb_system_describe(json_t *rank, bool asks_cards) {
    struct utsname kernel = {0};
    uname(&kernel);
    json_object_set_new(rank, "kernel", mb_json_text(kernel.release));
    char os[TEXT_SIZE];
    read_line("/etc/", "os-release", "PRETTY_NAME=", os);
    json_object_set_new(rank, "os", os[0] == '\0' ? json_null() : mb_json_text(os));
    if (asks_cards) {
        json_object_set(rank, "network_cards", list_cards());
    }
}
