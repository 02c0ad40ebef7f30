const $ = (id) => document.getElementById(id);
let job, recorder;

function tell(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

function addSegment({ speaker, start, text, note, unread, crops }) {
  const row = $("segment").content.cloneNode(true);
  const button = row.querySelector("button");
  button.textContent = `${Math.floor(start / 60)}:${String(Math.floor(start % 60)).padStart(2, "0")}`;
  button.onclick = () => {
    if ($("result").hidden) return;
    $("player").currentTime = start;
    $("player").play();
  };
  row.querySelector(".speaker").textContent = `${speaker}, `;
  row.querySelector(".note").textContent = note;
  row.querySelector("p").classList.toggle("unread", unread);
  row.querySelector("p").textContent = text;
  if (crops) row.querySelector("img").src = `data:image/jpeg;base64,${crops}`;
  else row.querySelector("img").remove();
  $("segments").append(row);
}

function showResult(name, { done, warnings }) {
  const track = Object.assign(document.createElement("track"), {
    kind: "captions", label: "Subtitles", src: `results/${done}/subtitles.vtt`,
  });
  $("player").replaceChildren(track);
  $("player").src = `results/${done}/preview.mp4`;
  track.track.mode = "showing";
  for (const link of $("result").querySelectorAll("a")) {
    link.href = `results/${done}/subtitles.${link.dataset.kind}`;
    link.download = `${name.replace(/\.[^.]*$/, "")}.${link.dataset.kind}`;
  }
  $("result").hidden = false;
  tell([$("segments").children.length ? name : `${name}: no speech was recognised`, ...warnings].join("\n"));
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function transcribe(file) {
  job?.abort();
  const { signal } = (job = new AbortController());
  $("player").pause();
  $("result").hidden = $("progress").hidden = true;
  $("segments").replaceChildren();
  if (file.size > Number(document.body.dataset.most)) {
    return tell(`${file.name}: ${document.body.dataset.tooLarge}`, true);
  }
  tell(`Reading ${file.name}`);
  $("progress").removeAttribute("value");
  $("progress").hidden = false;
  try {
    const address = `videos?${new URLSearchParams({ name: file.name })}`;
    for await (const event of events(await fetch(address, { method: "PUT", body: file, signal }))) {
      if (event.error) return tell(event.error, true);
      if (event.done) return showResult(file.name, event);
      if (event.of) $("progress").value = event.seconds / event.of;
      $("segments").classList.toggle("named", event.named);
      event.segments.forEach(addSegment);
    }
    throw new Error("no result");
  } catch {
    if (!signal.aborted) tell(`${file.name}: the server stopped answering; see its terminal`, true);
  } finally {
    if (!signal.aborted) $("progress").hidden = true;
  }
}

async function record() {
  if (recorder?.state === "recording") return recorder.stop();
  let stream;
  try {
    const devices = await navigator.mediaDevices.enumerateDevices();
    const audio = devices.some((device) => device.kind === "audioinput");
    stream = await navigator.mediaDevices.getUserMedia({ video: true, audio });
  } catch (error) {
    return tell(`The camera cannot be used (${error.message}); allow it, or choose a file`, true);
  }
  const parts = [];
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = (event) => parts.push(event.data);
  // A busy machine takes seconds to begin, and a recording that is stopped before then is empty.
  recorder.onstart = () => Object.assign($("record"), { disabled: false, textContent: "stop recording" });
  recorder.onstop = () => {
    stream.getTracks().forEach((track) => track.stop());
    $("camera").hidden = true;
    Object.assign($("record"), { disabled: false, textContent: "record" });
    transcribe(new File(parts, "recording"));
  };
  recorder.start();
  $("camera").srcObject = stream;
  $("camera").hidden = false;
  Object.assign($("record"), { disabled: true, textContent: "starting" });
}

$("record").onclick = record;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  transcribe($("file").files[0]);
  $("file").value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  if (event.dataTransfer.files.length) transcribe(event.dataTransfer.files[0]);
};
