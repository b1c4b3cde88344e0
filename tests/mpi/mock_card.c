/*
 * A MOCK of a ConnectX card. Preloaded, it gives UCX's TCP transport the tag-matching calls of
 * uct.h. Everything above those calls is the real UCX: the choice of lane, activation, thresholds,
 * which receives reach the card, the log, ucx_info and the probe's hooks. Its times mean nothing.
 *
 * It behaves as the functions named below do, in UCX's src/uct/ib/mlx5/rc. It cannot fetch data,
 * so it needs UCX_RNDV_SCHEME=put_zcopy, and offers only the rendezvous that software completes.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/log_def.h>
#include <uct/api/uct.h>

enum { LIST_SIZE = 1024, LARGEST_EAGER = 8000, LARGEST_HEADER = 256, AM_ID = UCT_AM_ID_MAX - 1 };

typedef struct {
    uct_tag_t tag, mask;
    void *buffer;
    size_t length;
    uct_tag_context_t *context;
} entry_t;

typedef struct card {
    uct_iface_h iface;
    uct_iface_params_t params;
    uct_iface_query_func_t query_transport;
    entry_t list[LIST_SIZE];
    size_t posted;
    struct card *older;
} card_t;

typedef struct __attribute__((packed)) {
    uct_tag_t tag;
    uint64_t immediate;
    uint64_t is_rendezvous;
} header_t;

/* The contents come from `pack`, or else are `length` bytes at `contents`. */
typedef struct {
    header_t header;
    uct_pack_callback_t pack;
    void *argument;
    const void *contents;
    size_t length;
} message_t;

static card_t *newest_card;

static card_t *find_card(uct_iface_h iface) {
    card_t *card = newest_card;
    while (card->iface != iface) {
        card = card->older;
    }
    return card;
}

static entry_t take_entry(card_t *card, size_t index) {
    entry_t entry = card->list[index];
    card->posted--;
    memmove(&card->list[index], &card->list[index + 1], (card->posted - index) * sizeof entry);
    return entry;
}

/* uct_rc_mlx5_iface_common_tag_recv refuses a full list, and a buffer that is already in it. */
static ucs_status_t post(uct_iface_h iface, uct_tag_t tag, uct_tag_t mask, const uct_iov_t *iov,
                         size_t iov_count, uct_tag_context_t *context) {
    (void)iov_count;
    card_t *card = find_card(iface);
    if (card->posted == LIST_SIZE) {
        return UCS_ERR_EXCEEDS_LIMIT;
    }
    for (size_t i = 0; i < card->posted; i++) {
        if (card->list[i].buffer == iov->buffer) {
            return UCS_ERR_ALREADY_EXISTS;
        }
    }
    card->list[card->posted++] = (entry_t){tag, mask, iov->buffer, iov->length, context};
    return UCS_OK;
}

/* uct_rc_mlx5_iface_handle_tm_list_op completes one that was not forced; a card does so later. */
static ucs_status_t cancel(uct_iface_h iface, uct_tag_context_t *context, int force) {
    card_t *card = find_card(iface);
    for (size_t i = 0; i < card->posted; i++) {
        if (card->list[i].context == context) {
            entry_t entry = take_entry(card, i);
            if (!force) {
                context->completed_cb(context, entry.tag, 0, 0, NULL, UCS_ERR_CANCELED);
            }
            break;
        }
    }
    return UCS_OK;
}

/* uct_rc_mlx5_iface_handle_expected */
static void deliver(entry_t entry, header_t header, void *contents, size_t length) {
    uct_tag_context_t *context = entry.context;
    context->tag_consumed_cb(context);
    if (header.is_rendezvous) {
        context->rndv_cb(context, header.tag, contents, (unsigned)length, UCS_OK,
                         UCT_TAG_RECV_CB_INLINE_DATA);
    } else if (length > entry.length) {
        context->completed_cb(context, header.tag, 0, length, NULL, UCS_ERR_MESSAGE_TRUNCATED);
    } else {
        memcpy(entry.buffer, contents, length);
        context->completed_cb(context, header.tag, header.immediate, length, NULL, UCS_OK);
    }
}

static ucs_status_t receive(void *argument, void *data, size_t length, unsigned flags) {
    (void)flags;
    card_t *card = argument;
    header_t header = *(header_t *)data;
    void *contents = (header_t *)data + 1;
    length -= sizeof header;
    for (size_t i = 0; i < card->posted; i++) {
        if (((card->list[i].tag ^ header.tag) & card->list[i].mask) == 0) {
            deliver(take_entry(card, i), header, contents, length);
            return UCS_OK;
        }
    }
    /* uct_rc_mlx5_iface_tag_handle_unexp hands the rest to UCX's software. */
    void *fragments = NULL;
    return header.is_rendezvous ? card->params.rndv_cb(card->params.rndv_arg, 0, header.tag,
                                                       contents, (unsigned)length, 0, 0, NULL)
                                : card->params.eager_cb(card->params.eager_arg, contents, length,
                                                        UCT_CB_PARAM_FLAG_FIRST, header.tag,
                                                        header.immediate, &fragments);
}

static size_t pack_message(void *destination, void *argument) {
    message_t *message = argument;
    header_t *header = destination;
    *header = message->header;
    if (message->pack != NULL) {
        message->length = message->pack(header + 1, message->argument);
    } else {
        memcpy(header + 1, message->contents, message->length);
    }
    return sizeof *header + message->length;
}

static ssize_t send_eager(uct_ep_h ep, uct_tag_t tag, uint64_t immediate, uct_pack_callback_t pack,
                          void *argument, unsigned flags) {
    message_t message = {{tag, immediate, false}, .pack = pack, .argument = argument};
    ssize_t sent = uct_ep_am_bcopy(ep, AM_ID, pack_message, &message, flags);
    return sent < 0 ? sent : (ssize_t)message.length;
}

static ucs_status_t request_rendezvous(uct_ep_h ep, uct_tag_t tag, const void *request,
                                       unsigned length, unsigned flags) {
    message_t message = {{tag, 0, true}, .contents = request, .length = length};
    ssize_t sent = uct_ep_am_bcopy(ep, AM_ID, pack_message, &message, flags);
    return sent < 0 ? (ucs_status_t)sent : UCS_OK;
}

/* uct_rc_mlx5_tag_query, with the flags without which ucp_wireup_add_tag_lane passes it over. */
static ucs_status_t query(uct_iface_h iface, uct_iface_attr_t *attributes) {
    ucs_status_t status = find_card(iface)->query_transport(iface, attributes);
    attributes->cap.flags |=
        UCT_IFACE_FLAG_TAG_EAGER_BCOPY | UCT_IFACE_FLAG_TAG_RNDV_ZCOPY | UCT_IFACE_FLAG_GET_ZCOPY;
    attributes->cap.get.max_zcopy = attributes->cap.put.max_zcopy;
    attributes->cap.get.max_iov = 1;
    attributes->cap.tag.recv.max_zcopy = SIZE_MAX;
    attributes->cap.tag.recv.max_iov = 1;
    attributes->cap.tag.recv.max_outstanding = LIST_SIZE;
    attributes->cap.tag.eager.max_bcopy = LARGEST_EAGER;
    attributes->cap.tag.eager.max_zcopy = LARGEST_EAGER;
    attributes->cap.tag.rndv.max_hdr = LARGEST_HEADER;
    attributes->cap.tag.rndv.max_iov = 1;
    return status;
}

/* uct_rc_mlx5_iface_preinit needs the request and both callbacks. ucx_info -d passes neither. */
static bool is_enabled(const uct_iface_params_t *params) {
    const uint64_t callbacks =
        UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB;
    const char *request = getenv("UCX_RC_MLX5_TM_ENABLE");
    return request != NULL && strcmp(request, "y") == 0 &&
           (params->field_mask & callbacks) == callbacks &&
           strcmp(params->mode.device.tl_name, "tcp") == 0;
}

ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                            const uct_iface_config_t *config, uct_iface_h *iface_p) {
    __typeof__(uct_iface_open) *open_transport;
    *(void **)&open_transport = dlsym(RTLD_NEXT, "uct_iface_open");
    ucs_status_t status = open_transport(md, worker, params, config, iface_p);
    if (status != UCS_OK || !is_enabled(params)) {
        return status;
    }
    card_t *card = malloc(sizeof *card);
    if (card == NULL) {
        return UCS_ERR_NO_MEMORY;
    }
    uct_iface_ops_t *calls = &(*iface_p)->ops;
    *card = (card_t){*iface_p, *params, calls->iface_query, .older = newest_card};
    newest_card = card;
    calls->iface_query = query;
    calls->iface_tag_recv_zcopy = post;
    calls->iface_tag_recv_cancel = cancel;
    calls->ep_tag_eager_bcopy = send_eager;
    calls->ep_tag_rndv_request = request_rendezvous;

    /* uct_rc_mlx5_init_rx_tm logs this. uct_rc_mlx5_devx_init_rx_tm, the default, does not. */
    const char *devx = getenv("UCX_IB_MLX5_DEVX");
    if (devx != NULL && strcmp(devx, "n") == 0) {
        ucs_debug("Tag Matching enabled: tag list size %d", LIST_SIZE);
    }
    return uct_iface_set_am_handler(*iface_p, AM_ID, receive, card, 0);
}
