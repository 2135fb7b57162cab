"""What posting and reading are compared with. Run as `python -m bench.baselines PORT`."""

import sys

import uvicorn
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
application = Application()  # Its store comes from the environment.


class Post(BaseModel):
    content: str


class Message(Aggregate):
    def __init__(self, content):
        self.content = content


@app.get("/empty")
async def empty_page():
    return {}


@app.post("/empty", status_code=201)
async def empty():
    return {}


@app.post("/plain", status_code=201)
def plain(post: Post):
    message = Message(post.content)
    application.save(message)
    return {"id": message.id}


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning")
