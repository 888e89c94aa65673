"""A harness in another language: records a turn through belay's HTTP API, then rewinds and forks.

Run it in a scratch directory. It writes notes.txt there, and only pretends to send mail.

    belay ui --no-open          # prints the API's address and the token
    python3 harness.py API TOKEN
"""

import json
import pathlib
import sys
import urllib.error
import urllib.request

API, TOKEN = sys.argv[1:]
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # The token must reach no proxy.


class Held(Exception):
    """The gate stopped an external call. The text is meant for the model."""


def belay(method, path, **body):
    data = json.dumps(body).encode() if body else None
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    try:
        with direct.open(urllib.request.Request(API + path, data, headers, method=method)) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        problem = json.load(error)
        raise (Held if problem["code"] == "held" else RuntimeError)(problem["error"]) from None


def message(role, text):
    """belay stores any string. This form also gets its role shown by belay show and the page."""
    return json.dumps({"role": role, "text": text})


def step(recorder, tool, arguments, run, **intent):
    """Records a reply that asks for one call, and runs the call if belay lets it."""
    call = {"id": tool, "tool": tool, "input": json.dumps(arguments)}
    belay("POST", f"{recorder}/replies", message=message("assistant", f"Calling {tool}."), calls=[call])
    try:
        belay("POST", f"{recorder}/calls/{tool}/begin", **intent)
    except Held as hold:
        result = str(hold)
        print(f"{tool}: held")
    else:
        run()
        result = "done"
        print(f"{tool}: done")
    belay("POST", f"{recorder}/calls/{tool}/end", message=message("tool", result), text=result)


def turn(session, prompt):
    opened = belay("POST", "/recorders", session=session, agent="python-example")
    recorder, notes = f"/recorders/{opened['id']}", pathlib.Path(opened["dir"], "notes.txt")
    try:
        start = belay("POST", f"{recorder}/turns", text=prompt, message=message("user", prompt))
        step(recorder, "write", {"path": "notes.txt"}, lambda: notes.write_text(prompt), paths=["notes.txt"])
        step(recorder, "mail", {"to": "team"}, lambda: None, targets=["mail team"], **{"class": "external"})
        belay("POST", f"{recorder}/replies", message=message("assistant", "Finished."))
        return start["id"]
    finally:
        belay("DELETE", recorder)


start = turn("notes", "Write the notes and mail the team")
rewound = belay("POST", "/sessions/notes/rewind", point=start)
print("rewound:", [file["path"] for file in rewound["files"]], "still done:", [e["tool"] for e in rewound["effects"]])
fork = belay("POST", "/sessions/notes/fork", point=start, name="shorter")
turn(fork["session"], "Write shorter notes and mail the team")
print("picked:", [file["path"] for file in belay("POST", "/sessions/shorter/pick")["files"]])
