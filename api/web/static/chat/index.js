import { address } from "../core/router.js";
import { Browse } from "./browse.js";
import { ChannelScreen } from "./channel.js";
import { Home } from "./home.js";
import { Search } from "./search.js";

export { sidebar } from "./sidebar.js";

export function main() {
  const [, place] = address.path;
  if (!place) return Home({});
  if (place === "browse") return Browse({});
  if (place === "search") return Search({});
  return ChannelScreen({ key: place, channelId: place });
}
