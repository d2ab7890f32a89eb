// Calls each SDK as its README does, with nothing but the environment to go by.
import OpenAI from "openai";
import Anthropic from "@anthropic-ai/sdk";
import OlderAnthropic from "older-anthropic";
import { GoogleGenAI } from "@google/genai";

const messages = [{ role: "user", content: "hi" }];

const openai = new OpenAI();
const completion = await openai.chat.completions.create({ model: "m", messages });
console.log("openai:", completion.choices[0].message.content);
for await (const chunk of await openai.chat.completions.create({ model: "m", messages, stream: true })) {
  console.log("openai stream:", chunk.choices[0].delta.content);
}
const file = await openai.files.create({ file: new File([new Uint8Array(5 << 20)], "data"), purpose: "batch" });
console.log("openai upload:", file.bytes);
await openai.models.retrieve("missing").catch((e) => console.log("openai error:", e.message));
await new OpenAI({ apiKey: "guess" }).models.list().catch((e) => console.log("openai guess:", e.message));

for (const [name, client] of [["anthropic", new Anthropic()], ["older anthropic", new OlderAnthropic()]]) {
  const request = { model: "m", max_tokens: 9, messages };
  console.log(`${name}:`, (await client.messages.create(request)).content[0].text);
  for await (const event of await client.messages.create({ ...request, stream: true })) {
    console.log(`${name} stream:`, event.delta.text);
  }
}

const answer = await new GoogleGenAI({}).models.generateContent({ model: "m", contents: "hi" });
console.log("gemini:", answer.text);
