import asyncio
import sys

from peteos.debug import Command, Done, Failed, Host


class Halve(Command, frozen=True):
    number: int


async def halve(command):
    if command.number % 2:
        sys.exit("odd")
    return command.number // 2


def test_each_command_is_answered_even_after_sys_exit():
    sent = []
    commands = [Halve(3), Command(), Halve(4)]

    async def main():
        async with Host(sent.append) as host:
            host.handle(Halve, halve)
            for command in commands:
                host.submit(command)

    asyncio.run(main())
    assert [type(notice) for notice in sent] == [Failed, Failed, Done]
    assert sent[0].problem.message == "SystemExit: odd"
    assert sent[2] == Done(commands[2].id, 2)
