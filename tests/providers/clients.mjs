// Make each real TypeScript SDK throw. It reads [client, address, seconds] rows as JSON,
// and writes what each one threw. Its argument is the classifier's address.
import "./loopback.mjs";
import { readFileSync } from "node:fs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
import { GoogleGenAI } from "@google/genai";
import { ChatOpenAI } from "@langchain/openai";
import { Mistral } from "@mistralai/mistralai";
import { OpenRouter } from "@openrouter/sdk";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import { processError } from "@vitest/utils/error";
import { generateText } from "ai";
import Groq from "groq-sdk";
import { Ollama } from "ollama";
import OpenAI, { AzureOpenAI } from "openai";

const { classify, describe, rejected } = await import(process.argv[2]);
const apiKey = "test-key";
const request = { model: "m", messages: [{ role: "user", content: "Hello" }] };
const options = (baseURL, timeout) => ({ baseURL, apiKey, timeout, maxRetries: 0 });
const retryConfig = { strategy: "none" };
const stream = true;
const drain = async (events) => {
  for await (const _ of await events);
};
const google = (vertexai) => (baseUrl) => {
  const httpOptions = { baseUrl, retryOptions: { attempts: 1 } };
  const client = new GoogleGenAI({ vertexai, apiKey, httpOptions });
  return client.models.generateContent({ model: "m", contents: "Hello" });
};
const vercel = (create, maxRetries) => (baseURL) =>
  generateText({ model: create({ baseURL, apiKey })("m"), prompt: "Hello", maxRetries });

const CLIENTS = {
  openai: (...at) => new OpenAI(options(...at)).chat.completions.create(request),
  openai_stream: (...at) =>
    drain(new OpenAI(options(...at)).chat.completions.create({ ...request, stream })),
  azure: (...at) =>
    new AzureOpenAI({ ...options(...at), apiVersion: "2024-10-21" }).chat.completions.create(request),
  anthropic: (...at) => new Anthropic(options(...at)).messages.create({ ...request, max_tokens: 9 }),
  anthropic_stream: (...at) =>
    drain(new Anthropic(options(...at)).messages.create({ ...request, max_tokens: 9, stream })),
  bedrock: (endpoint) =>
    new BedrockRuntimeClient({
      endpoint,
      region: "us-east-1",
      maxAttempts: 1,
      credentials: { accessKeyId: apiKey, secretAccessKey: apiKey },
      requestHandler: new NodeHttpHandler(), // its default is HTTP/2
    }).send(
      new ConverseCommand({ modelId: "m", messages: [{ role: "user", content: [{ text: "Hello" }] }] }),
    ),
  gemini: google(false),
  vertex: google(true),
  mistral: (serverURL, timeoutMs) =>
    new Mistral({ serverURL, apiKey, timeoutMs, retryConfig }).chat.complete(request),
  groq: (...at) => new Groq(options(...at)).chat.completions.create(request),
  openrouter: (serverURL, timeoutMs) =>
    new OpenRouter({ serverURL, apiKey, timeoutMs, retryConfig }).chat.send({ chatRequest: request }),
  ollama: (host) => new Ollama({ host }).chat(request),
  langchain_openai: (baseURL, timeout) =>
    new ChatOpenAI({ model: "m", apiKey, timeout, maxRetries: 0, configuration: { baseURL } }).invoke(
      "Hello",
    ),
  vercel_openai: vercel(createOpenAI, 0),
  vercel_anthropic: vercel(createAnthropic, 0),
  vercel_retrying: vercel(createAnthropic, 1),
};

async function outcome([client, url, seconds]) {
  try {
    await CLIENTS[client](url, seconds * 1000);
  } catch (error) {
    const found = classify(error);
    return {
      cause: found?.cause ?? null,
      retryAfter: found?.retryAfter ?? null,
      rejected: Boolean(rejected(error)),
      described: describe(error),
      reported: `${error.name}: ${error.message}`,
      copied: classify(processError(error))?.cause ?? null, // as Vitest keeps it
    };
  }
  throw new Error(`${client} did not throw`);
}

const outcomes = [];
for (const row of JSON.parse(readFileSync(0, "utf8"))) outcomes.push(await outcome(row));
console.log(JSON.stringify(outcomes));
