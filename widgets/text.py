"""The one sanitiser for outside text. It imports no Textual, so the command line shares it."""


def printable(text: str) -> str:
    """Writes escape, control and direction characters as codes, such as ``\\x1b``."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )
