from peteos.debug import Command
from workbench.host import AgentThread


def test_answers_cross_in_order_and_the_thread_closes(qtbot):
    received = []
    thread = AgentThread(received.extend, received.append)
    commands = [Command() for _ in range(50)]
    try:
        for command in commands:
            thread.submit(command)
        qtbot.waitUntil(lambda: len(received) == 50)
    finally:
        assert thread.close()
    assert [notice.id for notice in received] == [command.id for command in commands]
