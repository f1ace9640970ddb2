#include "cli/each_node.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "cli/locations.h"
#include "cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_AT_ONCE = 32
};

struct child {
    pid_t pid; /* 0 for a free place */
    int output;
    json_t *answer;
};

/* Each node gets a process, since a command that fails exits. */
static struct child start(const struct command *command, char **operands, json_t *answer)
{
    const char *node = text_at(answer, "node");
    struct child child = {.output = memfd_create("answer", MFD_CLOEXEC), .answer = answer};
    fflush(NULL);
    if (child.output < 0 || (child.pid = fork()) < 0)
        quit_with(STATUS_IO, "cannot start a process: %s", strerror(errno));
    if (child.pid)
        return child;
    dup2(child.output, STDOUT_FILENO);
    dup2(option_given("json") ? memfd_create("dropped", 0) : child.output, STDERR_FILENO);
    if (command->nodes == NODES_IN_OPERAND)
        operands[0] = text_printf("%s%s", node, strchr(operands[0], ':'));
    else
        option_replace("node", node);
    exit((int)command->run(operands));
}

static void collect(struct child *children)
{
    int status;
    pid_t pid = wait(&status);
    for (struct child *child = children; child < children + MOST_AT_ONCE; child++) {
        if (child->pid != pid)
            continue;
        size_t size = (size_t)lseek(child->output, 0, SEEK_END);
        char *text = text_printf("%*s", (int)size, "");
        read_at(child->output, text, size, 0);
        close(child->output);
        json_object_set_new(child->answer, "status",
                            json_integer(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILED));
        json_object_set_new(child->answer, "reply",
                            option_given("json") ? json_loads(text, 0, NULL)
                                                 : json_string_nocheck(text));
        child->pid = 0;
    }
}

static void ask_all(const struct command *command, char **operands, json_t *answers)
{
    struct child children[MOST_AT_ONCE] = {{0}};
    size_t count = json_array_size(answers);
    for (size_t started = 0, ended = 0; ended < count;) {
        if (started == count || started - ended == MOST_AT_ONCE) {
            collect(children);
            ended++;
            continue;
        }
        struct child *place = children;
        while (place->pid)
            place++;
        *place = start(command, operands, json_array_get(answers, started++));
    }
}

/* The text is each child's own output, which is escaped already. */
static void print_folded(json_t *answers)
{
    while (json_array_size(answers)) {
        json_t *reply = kept(json_incref(member(json_array_get(answers, 0), "reply")));
        struct strings nodes = {0};
        struct error err;
        for (size_t i = 0; i < json_array_size(answers);) {
            const char *node = text_at(json_array_get(answers, i), "node");
            if (!json_equal(member(json_array_get(answers, i), "reply"), reply))
                i++;
            else if (strings_add(&nodes, node, strlen(node), &err))
                json_array_remove(answers, i);
            else
                quit(&err);
        }
        char *folded = hostlist_fold(&nodes);
        say("---------------");
        say("%s%s", folded ? folded : "",
            nodes.count > 1 ? text_printf(" (%zu)", nodes.count) : "");
        say("---------------");
        fputs(json_string_value(reply), stdout);
        free(folded);
        strings_free(&nodes);
    }
}

enum exit_status run_on_each_node(const struct command *command, char **operands)
{
    const char *list = command->nodes == NODES_IN_OPTION ? option_text("node") : NULL;
    struct strings nodes = {0};
    struct error err;
    if (command->nodes == NODES_IN_OPERAND && operands[0] && location_has_node(operands[0]))
        list = text_printf("%.*s", (int)strcspn(operands[0], ":"), operands[0]);
    if (!list || !strpbrk(list, "[,"))
        return command->run(operands);
    bool expanded = hostlist_expand(list, &nodes, &err);
    json_t *answers = kept(json_array());
    for (size_t i = 0; i < nodes.count; i++)
        json_array_append_new(answers, json_pack("{ss}", "node", nodes.items[i]));
    strings_free(&nodes);
    if (!expanded)
        quit(&err);
    ask_all(command, operands, answers);
    int64_t worst = EXIT_OK;
    for (size_t i = 0; i < json_array_size(answers); i++)
        worst = MAX(worst, int_at(json_array_get(answers, i), "status"));
    if (option_given("json"))
        print_json(kept(json_pack("{sO}", "nodes", answers)));
    else
        print_folded(answers);
    return (enum exit_status)worst;
}
