#include "worker/mailbox.h"

#include "worker/control.h"

void mailbox_post(struct mailbox *mailbox, json_t *message)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->messages = mailbox->messages ? mailbox->messages : json_array();
    if (json_array_append_new(mailbox->messages, message))
        control_fail(&(struct error){STATUS_NO_MEMORY, "out of memory"});
    mailbox->has_mail = true;
    pthread_cond_signal(&mailbox->posted);
    pthread_mutex_unlock(&mailbox->lock);
    mailbox_wake(mailbox);
}

json_t *mailbox_take(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    while (!mailbox->has_mail)
        pthread_cond_wait(&mailbox->posted, &mailbox->lock);
    json_t *message = json_incref(json_array_get(mailbox->messages, 0));
    json_array_remove(mailbox->messages, 0);
    mailbox->has_mail = json_array_size(mailbox->messages);
    pthread_mutex_unlock(&mailbox->lock);
    return message;
}

void mailbox_set_endpoint(struct mailbox *mailbox, struct endpoint *endpoint)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->endpoint = endpoint;
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_wake(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    if (mailbox->endpoint)
        mailbox->endpoint->ops->wake(mailbox->endpoint);
    pthread_mutex_unlock(&mailbox->lock);
}
