/* A circular doubly linked list whose links live inside the items. */
#pragma once

#include <stdbool.h>

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *link)
{
    link->next = link;
    link->previous = link;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

/* Harmless on a link that is initialised but in no list. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Removes and returns the first link of a list that is not empty. */
static inline struct list *list_shift(struct list *head)
{
    struct list *first = head->next;
    head->next = first->next;
    first->next->previous = head;
    list_init(first);
    return first;
}

/* The body may remove `link`, and no other. */
#define list_each(link, head)                                                                      \
    for (struct list *link = (head)->next, *link##_after = link->next; link != (head);             \
         link = link##_after, link##_after = link->next)
