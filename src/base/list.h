/* An intrusive, circular, doubly linked list. A zeroed node is in no list. */
#ifndef AV_LIST_H
#define AV_LIST_H

#include "base/base.h"

typedef struct av_list {
    struct av_list *prev, *next;
} av_list;

/* The body may remove `node`, but no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name being declared
#define AV_LIST_EACH(node, head)                                                                   \
    for (av_list *node = (head)->next, *node##_next = (node)->next; (node) != (head);              \
         (node) = node##_next, node##_next = (node)->next)
// NOLINTEND(bugprone-macro-parentheses)

static inline void av_list_init(av_list *head)
{
    head->prev = head->next = head;
}

static inline bool av_list_empty(const av_list *head)
{
    return head->next == head;
}

static inline bool av_list_linked(const av_list *node)
{
    return node->next != NULL;
}

static inline void av_list_append(av_list *head, av_list *node)
{
    AV_ASSERT(!av_list_linked(node));
    *node = (av_list){head->prev, head};
    head->prev->next = node;
    head->prev = node;
}

/* Does nothing to a node that is in no list. */
static inline void av_list_remove(av_list *node)
{
    if (!av_list_linked(node))
        return;
    node->prev->next = node->next;
    node->next->prev = node->prev;
    *node = (av_list){0};
}

#endif
