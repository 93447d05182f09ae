// All works without this script. It fetches what the server left for later, and closes menus.
async function fetchTheRest() {
  const link = document.querySelector(".waiting a");
  if (!link) return;
  document.body.classList.add("fetching");
  try {
    const answer = await fetch(link.href);
    if (!answer.ok) return;
    const whole = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const part of document.querySelectorAll("[data-later]")) {
      part.replaceWith(whole.getElementById(part.id) ?? part);
    }
    reveal(location.hash);
  } catch {
    // The link is still there.
  } finally {
    document.body.classList.remove("fetching");
  }
}

addEventListener("DOMContentLoaded", fetchTheRest);
addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});
addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key !== "Escape" || !menu) return;
  menu.open = false;
  menu.firstElementChild.focus();
});
